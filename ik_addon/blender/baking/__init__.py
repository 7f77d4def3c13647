"""Reading, solving and writing a bake: of one clip, of every take, or of a crowd."""
