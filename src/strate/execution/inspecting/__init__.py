"""The work of the commands that change no table. Whatever a template writes meanwhile is rolled back."""
