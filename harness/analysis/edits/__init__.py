"""What was edited between two sources, and which new statement has taken the place of each old one."""
