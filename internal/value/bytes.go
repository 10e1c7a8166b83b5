package value

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// hexPrefix opens the spelling of bytes that are not text, as it does in PostgreSQL.
const hexPrefix = `\x`

// SpellBytes gives raw bytes as text: themselves if they are UTF-8, and otherwise \x and their hex digits.
// Different bytes never give the same text. The byte C8 is spelled \xc8, so the four characters \xc8 are
// spelled in hex too, as \x5c786338.
func SpellBytes(raw string) string {
	if _, taken := spelledBytes(raw); taken || !utf8.ValidString(raw) {
		return hexPrefix + hex.EncodeToString(UnsafeBytes(raw))
	}
	return raw
}

// UnspellBytes undoes SpellBytes.
func UnspellBytes(text string) string {
	raw, _ := spelledBytes(text)
	return raw
}

// spelledBytes gives the bytes that SpellBytes spells in hex as text, or else text and false.
func spelledBytes(text string) (string, bool) {
	digits, found := strings.CutPrefix(text, hexPrefix)
	if !found || strings.ContainsAny(digits, "ABCDEF") {
		return text, false
	}
	decoded, err := hex.DecodeString(digits)
	if err != nil {
		return text, false
	}
	raw := UnsafeText(decoded).Text()
	if _, taken := spelledBytes(raw); taken || !utf8.ValidString(raw) {
		return raw, true
	}
	return text, false
}
