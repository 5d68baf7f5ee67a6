"""Other libraries' models behind our interface. No other package looks at their classes."""
