"""The experiments of Schut, Wooldridge and Parsons (2004), and tests of their claims."""
