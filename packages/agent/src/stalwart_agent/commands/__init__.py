"""The `stalwart` commands of this distribution."""
