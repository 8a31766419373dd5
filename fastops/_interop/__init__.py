"""One adapter for each foreign container, imported when such an object first arrives."""
