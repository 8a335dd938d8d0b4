# Prints a sample's reads, and the share of G and C among its bases.
{ bases += length; gc += gsub(/[GC]/, "") }
END { printf "%d\t%.3f\n", NR, bases ? gc / bases : 0 }
