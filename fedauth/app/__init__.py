"""The motion task as a Flower ServerApp and ClientApp, and how its updates are validated."""
