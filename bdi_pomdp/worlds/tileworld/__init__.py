"""The simplified Tileworld of Kinny and Georgeff, as Schut et al. (2004) use it."""
