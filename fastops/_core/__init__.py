"""Rules and records that every op and back end shares."""
