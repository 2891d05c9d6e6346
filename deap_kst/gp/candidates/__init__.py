"""What mutations draw from: the grammar, basis functions and screened terms."""
