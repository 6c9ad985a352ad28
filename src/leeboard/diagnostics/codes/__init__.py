"""The codes that no rule checks for, by what raises them."""
