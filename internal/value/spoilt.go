package value

// Spoilt is what recycled values hold under the invariants tag.
var Spoilt = Text("#spoilt#")
