"""Python functions as stages, each run by a worker process like any other command."""

PREFIX = "py:"
# Set while a worker loads the user's module, which must not start a job at that moment.
LOADING_VARIABLE = "AIOMR_LOADING_FUNCTION"
# A file is loaded under this name, so that its `if __name__ == "__main__":` block does not run.
FILE_MODULE = "__aiomr_main__"
