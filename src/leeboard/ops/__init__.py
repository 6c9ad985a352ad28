"""What each op means: the types that it derives, the values that it computes, its streams."""
