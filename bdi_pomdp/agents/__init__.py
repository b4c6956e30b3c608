"""The BDI cycle, its protocols and the strategies that suit any world."""
