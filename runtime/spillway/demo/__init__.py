"""`spillway demo`: the real service and the simulator, under generated traffic."""
