"""Where the vehicle's own detector, the primary, differs from ours: at the desk and live."""
