"""What a layer's specification describes its kernel, its module and its timing with."""
