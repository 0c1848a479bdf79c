"""The byte that starts each typed bytes item. Plain Python imports these too."""

from typing import Final

CODE_BYTES: Final = 0
CODE_BYTE: Final = 1
CODE_BOOLEAN: Final = 2
CODE_INT: Final = 3
CODE_LONG: Final = 4
CODE_FLOAT: Final = 5
CODE_DOUBLE: Final = 6
CODE_STRING: Final = 7
CODE_VECTOR: Final = 8
CODE_LIST: Final = 9
CODE_MAP: Final = 10
# Applications give these their own meanings. All are laid out like CODE_BYTES.
FIRST_CUSTOM_CODE: Final = 50
LAST_CUSTOM_CODE: Final = 200
CODE_WRITABLE: Final = 50
CODE_LIST_END: Final = 255

MAX_NESTING: Final = 200
