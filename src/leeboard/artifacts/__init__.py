"""What a build stores: its folder, its manifest, its network, and reproducers."""
