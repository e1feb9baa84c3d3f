"""A camera app with the parts of an Android one. docs/camera-app.md is the guide."""
