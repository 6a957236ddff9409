"""Many runs in one table: a paper's, the user's own, a sweep or a comparison."""
