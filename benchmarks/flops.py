"""The arithmetic in a Wide ResNet, counted as direct convolutions."""


def forward_flops(depth: int, width: int) -> int:
    """For one 32 x 32 image through one member. A training step is taken as three times this."""
    products, channels, side = 32**2 * 9 * 3 * 16, 16, 32
    for group in range(3):
        features, side = 16 * 2**group * width, side // (2 if group else 1)
        convolutions = (depth - 4) // 3
        shortcut = channels * features if group or channels != features else 0
        taps = 9 * channels * features + (convolutions - 1) * 9 * features**2 + shortcut
        products, channels = products + side**2 * taps, features
    return 2 * products
