// Package topic names the records of the internal topic for package task.
package topic

import "tidemark/internal/sink/kafka"

// Fragment is one record of the internal topic.
type Fragment = kafka.Fragment

// MaxFragment is the most bytes that a Fragment may have.
const MaxFragment = kafka.MaxFragment
