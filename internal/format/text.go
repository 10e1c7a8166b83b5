package format

import "errors"

// ByteOrderMark is how UTF-8 spells the mark that some editors put before text.
const ByteOrderMark = "\uFEFF"

// ErrNotUTF8 is the error for text in another encoding.
var ErrNotUTF8 = errors.New("text that is not valid UTF-8")
