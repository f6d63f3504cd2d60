"""The rule tree, with its parser, its printer and the model file. It needs neither numpy nor torch."""
