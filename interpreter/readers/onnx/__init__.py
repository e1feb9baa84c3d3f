"""The reader of ONNX files. It needs the `onnx` package, and only translates: no pass or kernel knows of ONNX."""
