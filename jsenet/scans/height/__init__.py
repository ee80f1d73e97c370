"""How far each point lies above the floor or the ground: one module for each `height` setting."""
