# Throws darts at a square, and prints how many fell in its circle, and of how many.
BEGIN {
  srand(seed)
  for (darts = 0; darts < 100000; darts++) hits += rand() ^ 2 + rand() ^ 2 < 1
  print hits, darts
}
