"""Reading a pack: many files in one."""
