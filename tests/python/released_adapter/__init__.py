"""An adapter as release 0.1.0's manual says to write one. It must go on working unchanged."""
