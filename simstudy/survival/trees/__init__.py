"""Survival trees and forests: log-rank splits and Aalen-Johansen leaves."""
