"""What exploring and simulating share: code on its way to the virtual machine, and back."""
