"""The mathematics, written once over the heavy operations of `hsilab.backends`."""
