"""The corruptions that cA and cE average over, named as in the published files."""

KINDS_OF_CORRUPTION = {
    "noise": ("gaussian_noise", "shot_noise", "impulse_noise"),
    "blur": ("defocus_blur", "glass_blur", "motion_blur", "zoom_blur"),
    "weather": ("snow", "frost", "fog", "brightness"),
    "digital": ("contrast", "elastic_transform", "pixelate", "jpeg_compression"),
}
CORRUPTIONS = tuple(name for names in KINDS_OF_CORRUPTION.values() for name in names)
SEVERITIES = (1, 2, 3, 4, 5)
