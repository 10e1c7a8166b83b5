// Package testbed runs Kafka, Redis and the processor for integration tests and benchmarks.
//
// Servers run in containers, on loopback ports that stay the same across a restart. With no Docker engine,
// a plain Kafka or Redis falls back to kfake or miniredis, and anything more returns [ErrNoDocker].
//
//	TIDEMARK_KAFKA_IMAGE     replaces apache/kafka
//	TIDEMARK_REDIS_IMAGE     replaces redis
//	TIDEMARK_PROCESSOR       the absolute path of a binary to test, in place of one built from this tree
//	TIDEMARK_REQUIRE_DOCKER  1 makes a missing engine a failure
//
// The Start functions need no *testing.T, and their callers close what they return. In a test:
//
//	kafka := testbed.SharedKafka(t)
//	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
//	job := testbed.Processor(t, []string{"REDIS_URL=" + redis.URL()}, "run", "job.yaml")
package testbed
