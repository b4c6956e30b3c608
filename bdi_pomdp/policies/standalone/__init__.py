"""The modules that `export` writes, each with its POLICY left empty. They import only stdlib."""
