package json

const MaxKeyBytes = maxKeyBytes
const MaxKeysInObject = maxKeysInObject
const MaxLearned = maxLearned

var BigintOrDigits = bigintOrDigits
var NotFinite = notFinite
