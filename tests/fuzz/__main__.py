import argparse

from tests import fuzz

parser = argparse.ArgumentParser("python -m tests.fuzz", description=fuzz.__doc__)
parser.add_argument("parser", choices=fuzz.PARSERS)
parser.add_argument("--cases", type=int, default=1000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--first", type=int, default=0)
print(fuzz.fuzz(**vars(parser.parse_args())))
