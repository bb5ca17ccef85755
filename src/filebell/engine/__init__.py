"""The watch loop: seeing files, recording them, delivering them and putting them away."""
