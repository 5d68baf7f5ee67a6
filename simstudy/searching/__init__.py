"""`solve`: the level of a factor at which a measure meets a target."""
