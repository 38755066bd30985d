"""What all layers speak of: types, expressions, the algebra of instructions, and graphs."""
