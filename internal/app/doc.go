// Package app runs a job on Kafka and Redis. It has four parts:
//
//	validation    prepare.go checks a job against its plan, with no server
//	wiring        servers.go connects; spec.go and dependencies.go give a task what it needs
//	one instance  instance.go and join.go run the tasks that the consumer group assigns; bounded.go and
//	              triggered.go do so for runs that end
//	admin         admin.go and report.go serve the commands that inspect or reset a job
package app
