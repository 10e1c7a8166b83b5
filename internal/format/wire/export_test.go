package wire

const FreeValues = freeValues
