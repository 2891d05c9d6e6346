"""Studies: methods x problems x seeds x noise levels, at equal time and cores."""
