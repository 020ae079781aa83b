<!-- Doxygen's layout, with fewer indexes, and with a class's whole comment before its members. -->
<doxygenlayout version="1.0">
  <navindex>
    <tab type="mainpage" title="Overview"/>
    <tab type="pages" visible="no"/>
    <tab type="user" url="all_ops.html" title="All ops"/>
    <tab type="modules" title="Topics" intro="Each topic has a page for each of its headers."/>
    <tab type="classlist" title="Classes" intro="These are all the classes, by namespace."/>
  </navindex>
  <class>
    <includes/>
    <detaileddescription title="Description"/>
    <inheritancegraph/>
    <memberdecl>
      <nestedclasses/>
      <publictypes title="Types"/>
      <publicattributes title="Fields"/>
      <publicstaticattributes title="Constants"/>
      <publicmethods title="Member functions"/>
      <publicstaticmethods title="Static functions"/>
      <protectedtypes/>
      <protectedmethods title="Protected functions"/>
      <protectedstaticmethods/>
      <protectedattributes title="Protected fields"/>
      <protectedstaticattributes/>
      <privatemethods title="Private functions to override"/>
      <friends/>
      <membergroups/>
    </memberdecl>
    <memberdef>
      <typedefs title="Types in detail"/>
      <enums title="Enumerations in detail"/>
      <variables title="Fields in detail"/>
      <constructors title="Constructors in detail"/>
      <functions title="Functions in detail"/>
      <related title="Friends in detail"/>
    </memberdef>
  </class>
  <group>
    <detaileddescription title="Description"/>
    <memberdecl>
      <nestedgroups title="Headers"/>
      <concepts/>
      <classes/>
      <defines/>
      <typedefs title="Types"/>
      <enums/>
      <functions/>
      <variables title="Constants"/>
      <membergroups/>
    </memberdecl>
    <memberdef>
      <defines title="Macros in detail"/>
      <typedefs title="Types in detail"/>
      <enums title="Enumerations in detail"/>
      <functions title="Functions in detail"/>
      <variables title="Constants in detail"/>
    </memberdef>
  </group>
</doxygenlayout>
