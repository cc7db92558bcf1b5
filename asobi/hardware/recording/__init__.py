"""Recording a robot's episodes, and replaying them."""
