package function

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"strings"

	"tidemark/internal/value"
)

var encodingFamily = family{
	title: "Hashes and Base64",
	preface: "These work on the UTF-8 bytes of a text. Bytes that are not UTF-8, as in a binary message key, are spelled `\\x` and hex digits, " +
		"in arguments and in results. A hash is given as hex digits in lower case.",
	functions: []*Function{
		hashFunction("MD5", "The MD5 hash.", md5.New),
		hashFunction("SHA1", "The SHA-1 hash.", sha1.New),
		hashFunction("SHA256", "The SHA-256 hash.", sha256.New),
		hashFunction("SHA512", "The SHA-512 hash.", sha512.New),
		{Name: "TO_BASE64", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help: "s in standard Base64, with padding. A result over 16 MiB is a run-time error.", scalar: building(toBase64, asText)},
		{Name: "FROM_BASE64", Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText,
			Help:   "What s encodes, in standard or URL-safe Base64, with or without padding. Other text is a run-time error.",
			scalar: building(fromBase64, asText)},
	},
}

func bytesOf(text value.Value) []byte { return value.UnsafeBytes(value.UnspellBytes(text.Text())) }

func hashFunction(name, help string, newHash func() hash.Hash) *Function {
	return &Function{Name: name, Parameters: "(s)", MinArgs: 1, MaxArgs: 1, Returns: value.KindText, Help: help,
		scalar: func(call Call) (Scalar, error) {
			h, sum := newHash(), make([]byte, 0, sha512.Size)
			return building(func(dst []byte, args []value.Value) ([]byte, error) {
				h.Reset()
				h.Write(bytesOf(args[0]))
				return hex.AppendEncode(dst, h.Sum(sum)), nil
			}, asText)(call)
		}}
}

func toBase64(dst []byte, args []value.Value) ([]byte, error) {
	raw := bytesOf(args[0])
	if base64.StdEncoding.EncodedLen(len(raw)) > maxTextBytes {
		return dst, blame(args[0], errTextTooLong)
	}
	return base64.StdEncoding.AppendEncode(dst, raw), nil
}

func fromBase64(dst []byte, args []value.Value) ([]byte, error) {
	s, encoding := strings.TrimRight(args[0].Text(), "=\r\n"), base64.RawStdEncoding
	if strings.ContainsAny(s, "-_") {
		encoding = base64.RawURLEncoding
	}
	raw, err := encoding.AppendDecode(dst, value.UnsafeBytes(s))
	if err != nil {
		return dst, needed("Base64", args[0])
	}
	return append(raw[:0], value.SpellBytes(value.UnsafeText(raw).Text())...), nil
}
