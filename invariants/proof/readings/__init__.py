"""What each op computes, in the prover's terms. A file registers its ops with `@reads`."""
