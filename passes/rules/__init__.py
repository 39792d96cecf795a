"""The rewrite rules, one file for each family. Importing a file enters its rules."""
