package json

const MaxKeyBytes = maxKeyBytes
const MaxKeysInObject = maxKeysInObject
const MaxLearned = maxLearned

var BigintOrDigits = bigintOrDigits
var NotFinite = notFinite

// Portably runs f with the portable twin of the vector code.
func Portably(f func()) {
	portable = true
	defer func() { portable = false }()
	f()
}
