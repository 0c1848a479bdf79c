/** Has no package, and the short name of a built-in class. */
public class InverseMapper extends demo.Jobs.Obey {}
