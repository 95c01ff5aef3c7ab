"""Tables for outsiders: no user id, no cell of few people, and counts of people rounded."""
