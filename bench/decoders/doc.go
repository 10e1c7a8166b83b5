// Package decoders times Tidemark's decoders beside Go libraries. It is a module of its own,
// so that the product does not depend on them.
package decoders
