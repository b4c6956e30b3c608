<root BTCPP_format="4">
  <BehaviorTree ID="Courier">
    <Sequence>
      <Replan jams="{jams}" weather="{weather}"
              log="{log}" reward="{distance}" clock="{time}" exploration="0.1">
        <Plan/>
      </Replan>
      <Drive/>
    </Sequence>
  </BehaviorTree>
</root>
