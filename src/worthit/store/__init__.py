"""Results under the hash of what determines them."""
