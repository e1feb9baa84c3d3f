# make test-drivers   put a small model's shaders through Mesa's compilers for Mali, Adreno and the Raspberry Pi 4
# make test-angle     run the op, binding and converter tests on ANGLE, which is OpenGL ES on some Android devices
# make test-dma-buf   run the tests of YUV dma-bufs on Mesa 25, which imports them with no GPU
# make doctor-checks  compile the checks of `glinfer doctor` again, after a change to the kernels

.PHONY: test-drivers test-angle test-dma-buf doctor-checks

ANGLE_TESTS ?= tests/ops/test_gpu.py tests/binding tests/converters tests/doctor tests/gl/test_state.py \
    tests/delegate/test_arithmetic.py

test-drivers: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	$(BIN)/python -m pytest tests/drivers/check_mobile_compilers.py

test-angle: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	tests/drivers/on-angle $(BUILD)/angle $(BIN)/glinfer devices | grep ANGLE
	tests/drivers/on-angle $(BUILD)/angle $(BIN)/python -m pytest $(PYTEST_FLAGS) \
	    -m 'not toolchain and not window' $(ANGLE_TESTS)

test-dma-buf: test-packages $(VENV)/has-dev-tools $(EXTENSION)
	tests/drivers/on-new-mesa $(BUILD)/mesa $(BIN)/python -m pytest tests/drivers/check_dma_bufs.py

doctor-checks: $(VENV)/has-dev-tools $(EXTENSION)
	PYTHONPATH=tests $(BIN)/python -m doctor.generate
